package record

import (
	"errors"
	"fmt"
)

// Key locates an item: the table's pk and sk.
type Key struct{ Partition, Name string }

// Item is one stored document.
type Item struct {
	Key
	// Rev counts the item's writes. It is 0 for an item that is not stored yet.
	Rev  int64
	Body []byte
	// Expires, in Unix seconds, lets the table drop the item. 0 keeps it.
	Expires int64
}

// Errors that callers branch on.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record was changed by someone else")
)

// MaxBody is the largest Body, which leaves room for the keys in DynamoDB's 400 KB item.
const MaxBody = 390_000

// ErrTooLarge is returned for a Body above MaxBody. The stored item stays as it was.
var ErrTooLarge = errors.New("the record is too large for DynamoDB")

// CheckSize refuses an item that the table would.
func (i Item) CheckSize() error {
	if len(i.Body) > MaxBody {
		return fmt.Errorf("%w: %s/%s has %d bytes and the limit is %d; split the route in two", ErrTooLarge, i.Partition, i.Name, len(i.Body), MaxBody)
	}
	return nil
}
