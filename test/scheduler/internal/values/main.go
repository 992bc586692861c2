// Values tries its launcher's limits: each rank puts a long value under the longest key, and reads its neighbour's.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

func main() {
	c, err := pmi.Open(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if err := swap(c); err != nil {
		log.Fatal(errors.Join(err, c.Abort(1)))
	}
}

func key(rank int) string   { return fmt.Sprintf("%061d", rank) }
func value(rank int) string { return strings.Repeat(fmt.Sprint(rank, " =;"), 1000) }

func swap(c *pmi.Client) error {
	if err := errors.Join(c.PutJSON(key(c.Rank()), value(c.Rank())), c.Barrier(context.Background())); err != nil {
		return err
	}
	if _, err := c.Get("missing"); err == nil {
		return errors.New("a key that nobody put has a value")
	}
	next, got := (c.Rank()+1)%c.Size(), ""
	if err := c.GetJSON(key(next), &got); err != nil {
		return err
	}
	if got != value(next) {
		return fmt.Errorf("rank %d's value came as %q", next, got)
	}
	return c.Finalize()
}
