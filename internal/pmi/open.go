package pmi

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
)

// ErrNoLauncher means that the process is a job of its own.
var ErrNoLauncher = errors.New("pmi: the process is alone")

// Open greets the launcher that the environment names. With none, it meets the other ranks if the environment says where,
// and returns when all have come; rank 0 then stands in for the launcher. It returns [ErrNoLauncher] only if nothing
// suggests that the process is one of several.
func Open(ctx context.Context) (*Client, error) {
	connect := wayIn()
	if connect == nil {
		if err := checkAlone(); err != nil {
			return nil, fmt.Errorf("pmi: %w", err)
		}
		return nil, ErrNoLauncher
	}
	c, err := connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("pmi: %w", err)
	}
	if err := c.greet(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("pmi: init: %w", err)
	}
	return c, nil
}

// IsRank reports whether the environment names a job for [Open] to join.
func IsRank() bool { return wayIn() != nil }

// wayIn returns the way to join that the environment names, or nil.
func wayIn() func(context.Context) (*Client, error) {
	switch _, inherited := os.LookupEnv(EnvFD); {
	case inherited:
		return fromDescriptor
	case os.Getenv(envPort) != "":
		return fromPort
	case os.Getenv(envSize) != "1" && os.Getenv(envRank)+os.Getenv(envSize)+os.Getenv(envMeet) != "":
		return fromMeeting
	}
	return nil
}

func fromDescriptor(context.Context) (*Client, error) {
	fd, err := envInt(EnvFD, 0, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	c := new(Client)
	if c.size, err = envInt(EnvSize, 1, math.MaxInt32); err != nil {
		return nil, err
	}
	if c.rank, err = envInt(EnvRank, 0, c.size-1); err != nil {
		return nil, err
	}
	s, err := inherit(fd)
	if err != nil {
		return nil, err
	}
	c.conn = newConn(s)
	return c, nil
}

func envInt(name string, least, most int) (int, error) {
	text := os.Getenv(name)
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s=%q is not a number from %d to %d", name, text, least, most)
	}
	return n, nil
}
