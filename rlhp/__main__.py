from rlhp.cli import main

main()
