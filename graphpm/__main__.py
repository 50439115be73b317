from graphpm.cli.main import main

main()
