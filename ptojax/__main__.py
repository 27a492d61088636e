from ptojax.cli import main

raise SystemExit(main())
