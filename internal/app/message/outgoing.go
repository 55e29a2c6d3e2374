package message

import "time"

// Outgoing is one message to send. Group and ID are for a FIFO queue; Delay is for a standard one.
type Outgoing struct {
	Body []byte
	// Group orders messages: one of a group is handled at a time.
	Group string
	// ID drops a repeat within five minutes. Left empty, it is made unique.
	ID    string
	Delay time.Duration
}
