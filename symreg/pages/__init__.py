"""A model as a web page. The site and `derive --format html` are both made here."""
