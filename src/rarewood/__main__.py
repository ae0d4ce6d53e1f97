from rarewood.cli.app import main

main()
