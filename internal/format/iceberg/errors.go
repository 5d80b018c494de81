package iceberg

import (
	"errors"
	"fmt"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/splice"
	"terraform.local/sneeze/internal/store"
)

// explain turns an error that is about one of the table's files into a refusal.
func explain(url string, err error) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return evolution.Refuse(evolution.UnreadableFile, "location", "%s is part of the table, and is missing. If snapshots "+
			"were being expired just now, try again; otherwise put the file back.", url).Err()
	case errors.Is(err, store.ErrDenied):
		return evolution.Refuse(evolution.AccessDenied, "location", "Failed %v. Give the provider's role access to the "+
			"table's data and metadata.", err).Err()
	case errors.Is(err, store.ErrTooLarge), errors.Is(err, splice.ErrNotParquet):
		return unreadable(url, err)
	}
	return err
}

func unreadable(url string, cause error) error {
	return evolution.Refuse(evolution.UnreadableFile, "location", "%s is part of the table, and cannot be read: %v. Put it "+
		"right from a copy, or roll the table back to before it.", url, cause).Err()
}

func unsupported(format string, args ...any) error {
	return evolution.Refuse(evolution.UnsupportedTable, "format", format, args...).Err()
}

// decoding runs another library's decoder on stored bytes. It gives none of that library's words, which may quote values.
func decoding(url, what string, decode func() error) (err error) {
	defer func() {
		if recover() != nil || err != nil {
			err = unreadable(url, fmt.Errorf("it is not a valid %s", what))
		}
	}()
	return decode()
}
