// Frames streams a moving picture by Write-Record over a lossy link, and shows the frames that arrive in part.
//
// Pixels travel once, on UD queue pairs: a frame that is sent again would come too late. The receiver gets a record of the
// bytes that arrived, and conceals the others with those of earlier frames. Over a reliable connection it invites each
// frame into a memory window of its own, which it closes before it reads. So no sender can write what is being read.
//
//	go run ./examples/frames -loss 10
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"

	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/softnic/iwarp"
	"github.com/verbena-mpi/verbena/udp"
	"github.com/verbena-mpi/verbena/udp/fault"
	"github.com/verbena-mpi/verbena/udp/host"
	"github.com/verbena-mpi/verbena/verbs"
	"github.com/verbena-mpi/verbena/verbs/cm"
)

const maxLoss = 50 // percent

func main() {
	frames := flag.Int("frames", 1000, "the `number` of frames")
	loss := flag.Float64("loss", 5, "the `percent` of packets that are lost on the way to the receiver")
	flag.Parse()
	t, err := run(*frames, *loss)
	if err != nil {
		fmt.Fprintln(os.Stderr, "frames:", err)
		os.Exit(1)
	}
	percent := func(bytes int) float64 { return 100 * float64(bytes) / float64(*frames) / frameSize }
	fmt.Printf("frames: %d whole, %d partial, %d lost\n", t.whole, t.partial, t.lost)
	fmt.Printf("pixels shown: %.1f%%\nwith whole frames only: %.1f%%\n", percent(t.bytes), percent(t.whole*frameSize))
}

// run streams between two devices on loopback.
func run(frames int, loss float64) (tally, error) {
	if frames < 1 {
		return tally{}, fmt.Errorf("-frames must be positive, not %d", frames)
	}
	if !(loss >= 0 && loss <= maxLoss) {
		return tally{}, fmt.Errorf("-loss must be from 0 to %d, not %v", maxLoss, loss)
	}
	camera, err := openDevice(0)
	if err != nil {
		return tally{}, err
	}
	defer camera.Close()
	viewer, err := openDevice(loss)
	if err != nil {
		return tally{}, err
	}
	defer viewer.Close()
	listener, err := cm.Listen(camera, service)
	if err != nil {
		return tally{}, err
	}

	// The sender serves until it is stopped, so if it ends first it has failed.
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	go func() { stop(fmt.Errorf("sender: %w", send(ctx, camera, listener))) }()
	t, err := receive(ctx, viewer, camera.Addr(), frames)
	return t, errors.Join(context.Cause(ctx), err)
}

// openDevice returns a device that loses so many percent of what it is sent.
func openDevice(loss float64) (verbs.Device, error) {
	socket, err := udp.Listen(netip.MustParseAddrPort("127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	const seed = 1
	link, err := fault.Wrap(socket, seed, fault.Faults{Loss: loss / 100})
	if err != nil {
		return nil, err
	}
	return softnic.Open(iwarp.NewUDP(link, iwarp.UDPConfig{}), host.System{})
}
