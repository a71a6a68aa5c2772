from procs.cli import main

main()
