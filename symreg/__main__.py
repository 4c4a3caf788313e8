from symreg.cli.main import run

run()
