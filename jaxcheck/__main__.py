from jaxcheck.cli import main

main()
