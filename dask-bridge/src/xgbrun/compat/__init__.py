"""Other libraries' interfaces on top of xgbrun, for code that was written for those."""
