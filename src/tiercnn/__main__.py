from tiercnn.cli.main import main

main()
