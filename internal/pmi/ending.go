package pmi

import "fmt"

// An ending is the hub's word that the job is over, or that a rank has no part in it.
type ending struct {
	status int
	reason string
}

func failure(format string, args ...any) *ending { return &ending{1, fmt.Sprintf(format, args...)} }

func (e *ending) Error() string { return e.reason }

func (e *ending) line() string {
	return command("end").withInt("status", e.status).withText("reason", e.reason).line()
}
