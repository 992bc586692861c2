package peer

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/verbena-mpi/verbena/layers"
	"github.com/verbena-mpi/verbena/tools/internal/dump"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/host"
)

// RawConfig describes a run that has no queue pair, and sends the packets that it is given.
type RawConfig struct {
	// Local and Remote are as in [Config].
	Local, Remote netip.AddrPort
	// In has a UDP payload on each line, in hexadecimal.
	In io.Reader
	// Verbatim leaves a payload's last four bytes alone. Otherwise they become its ICRC.
	Verbatim bool
	// Wait is how long answers are awaited after the last packet.
	Wait time.Duration
	Out  io.Writer
}

// A rawPeer is the state of such a run.
type rawPeer struct {
	RawConfig
	link udp.Link

	mu      sync.Mutex // keeps a packet's line before its answer's
	printer *dump.Printer
}

// RunRaw sends each packet as its line comes, and prints it and all that arrives.
func RunRaw(ctx context.Context, config RawConfig) error {
	r := &rawPeer{RawConfig: config, printer: dump.NewPrinter(config.Out)}
	if err := r.open(); err != nil {
		return err
	}
	defer r.link.Close()
	alarm, err := host.System{}.NewAlarm()
	if err != nil {
		return err
	}
	defer alarm.Close()

	running, stop := context.WithCancelCause(ctx)
	var receiver sync.WaitGroup
	fds := r.link.FDs()
	receiver.Go(func() { stop(r.receive(running, alarm, fds)) })
	if err = r.sendAll(running); err == nil {
		select {
		case <-running.Done():
		case <-time.After(r.Wait):
		}
	}
	stop(nil)
	alarm.Set(0)
	receiver.Wait()
	if cause := context.Cause(running); err == nil && ctx.Err() == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func (r *rawPeer) open() (err error) {
	if err := fillEnds(&r.Local, &r.Remote); err != nil {
		return err
	}
	r.link, err = udp.Listen(r.Local)
	return err
}

func (r *rawPeer) sendAll(ctx context.Context) error {
	// Reading cannot be interrupted, so it has a goroutine that nobody waits for.
	lines, scanner := make(chan string), bufio.NewScanner(r.In)
	scanner.Buffer(nil, 4*udp.MaxRun)
	go func() {
		defer close(lines)
		for scanner.Scan() {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	for number := 1; ; number++ {
		select {
		case <-ctx.Done():
			return nil
		case line, more := <-lines:
			if !more {
				return scanner.Err()
			}
			if err := r.send(line); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
	}
}

func (r *rawPeer) send(line string) error {
	line, _, _ = strings.Cut(line, "#")
	payload, err := hex.DecodeString(strings.Join(strings.Fields(line), ""))
	if err != nil {
		return errors.New("a packet must be pairs of hexadecimal digits")
	}
	if len(payload) == 0 {
		return nil
	}
	if !r.Verbatim {
		if err := (layers.Envelope{Src: r.link.Addr(), Dst: r.Remote}).Seal(payload); err != nil {
			return fmt.Errorf("%w; --verbatim sends it with no ICRC", err)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	runs := []udp.Run{{Addr: r.Remote, Data: payload, Segment: len(payload)}}
	for {
		switch _, err := r.link.Send(runs); {
		case err == nil:
			return r.printer.Print(time.Now(), r.link.Addr(), r.Remote, payload)
		case !errors.Is(err, udp.ErrBusy):
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// receive prints what arrives, until that fails or ctx ends.
func (r *rawPeer) receive(ctx context.Context, alarm host.Alarm, fds []int) error {
	for ctx.Err() == nil {
		runs := r.link.Receive()
		if len(runs) == 0 {
			alarm.Sleep(fds)
		} else if err := r.print(runs); err != nil {
			return err
		}
	}
	return nil
}

func (r *rawPeer) print(runs []udp.Run) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, run := range runs {
		for _, payload := range run.Datagrams() {
			if err := r.printer.Print(time.Now(), run.Addr, r.link.Addr(), payload); err != nil {
				return err
			}
		}
	}
	return nil
}
