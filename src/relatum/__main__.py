from relatum.cli.main import main

main()
