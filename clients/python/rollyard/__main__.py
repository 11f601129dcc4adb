from rollyard._command import main

main()
