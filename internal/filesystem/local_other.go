//go:build !linux

package filesystem

import "os"

func syncData(f *os.File) error { return f.Sync() }

func startWriteBack(*os.File, int64, int64) {}

func renameExclusive(from, to string) error { return renameIfFree(from, to) }
