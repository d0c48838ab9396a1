from cgtui.cli import main

main(prog_name="cgtui")
