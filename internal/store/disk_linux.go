package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is only a hint. The sync that follows reports any failure.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

// renameIfAbsent leaves no moment at which the file has both names, as a link and a removal would.
func renameIfAbsent(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}
