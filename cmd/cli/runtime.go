package cli

func tuneRuntime() {}
