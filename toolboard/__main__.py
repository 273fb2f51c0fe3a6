from toolboard.cli import main

main()
