from scheduler.cli.parser import console

console()
