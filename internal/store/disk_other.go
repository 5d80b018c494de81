//go:build !linux

package store

import (
	"errors"
	"os"
)

func startWriteback(*os.File, int64, int64) {}

func renameIfAbsent(string, string) error { return errors.ErrUnsupported }
