from xfer_rec.cli import main

raise SystemExit(main())
