package mpi

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/verbena-mpi/verbena/mpi/settings"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/softnic"
	"github.com/verbena-mpi/verbena/verbs"
)

// A Port is where another job can find this one. It is a small NIC of its own, with a secret of its own, on which the two
// leaders introduce their ranks. Those then talk directly.
type Port struct {
	process *process
	nic     verbs.Device
	device  *mpidev.Device
	secret  string
}

// OpenPort returns a port at this rank. It sends no message. Leaving the job closes it.
func (c *Comm) OpenPort() (*Port, error) {
	if c == nil {
		return nil, mpidev.ErrNoContext
	}
	seed := c.process.job.Host.Seed()
	return c.process.openPort(hex.EncodeToString(seed[:16]))
}

func (p *process) openPort(secret string) (*Port, error) {
	if p.left.Load() {
		return nil, ErrClosed
	}
	job, c := p.job, config{Settings: settings.Settings{Wire: p.wire, Patience: p.patience}, lab: p.lab}
	job.Key, job.FurtherRails = []byte(secret), nil
	transport, err := c.transport(&job, nil)
	if err != nil {
		return nil, err
	}
	port := &Port{process: p, secret: secret}
	if port.nic, err = softnic.Open(transport, job.Host); err != nil {
		return nil, err
	}
	seed := job.Host.Seed()
	port.device, err = mpidev.Open(port.nic, mpidev.Config{Patience: p.patience, Incarnation: binary.BigEndian.Uint64(seed[:]) | 1})
	if err != nil {
		return nil, errors.Join(err, port.nic.Close())
	}
	p.ports.Store(port, nil)
	return port, nil
}

// Name is what [Comm.Connect] needs. Whoever has it can connect, so it should be passed on as a secret is.
func (p *Port) Name() string {
	return fmt.Sprintf("%s/%s@%v#%s", p.process.wire, wireFormat(), p.device.Address(), p.secret)
}

func (p *process) parsePortName(name string) (address mpidev.Address, secret string, err error) {
	public, secret, _ := strings.Cut(strings.TrimSpace(name), "#")
	speaks, where, _ := strings.Cut(public, "@")
	wire, format, _ := strings.Cut(speaks, "/")
	// The name is not quoted, as it may hold the secret.
	if !slices.Contains(Wires(), Wire(wire)) || secret == "" || address.UnmarshalText([]byte(where)) != nil || !address.NIC.IsValid() {
		return address, "", fmt.Errorf("%w: the text is not the name of a port", ErrInvalid)
	}
	if Wire(wire) != p.wire {
		return address, "", fmt.Errorf("%w: the port's wire is %s, and this job's is %s", ErrMismatch, wire, p.wire)
	}
	if format != wireFormat() {
		return address, "", fmt.Errorf("%w: the port's wire format is %.24q, and this job's is %q: %s",
			ErrMismatch, format, wireFormat(), formatRemedy)
	}
	return address, secret, nil
}

// Close turns away those that are waiting to connect. Communicators that were made through the port go on.
func (p *Port) Close() error {
	if p == nil {
		return nil
	}
	if _, open := p.process.ports.LoadAndDelete(p); !open {
		return nil
	}
	return errors.Join(p.device.Close(), p.nic.Close())
}

func (p *process) closePorts() (err error) {
	for port := range p.ports.Range {
		err = errors.Join(err, port.(*Port).Close())
	}
	return err
}

// Accept waits until another communicator calls [Comm.Connect] with the port's name, and returns an inter-communicator with
// it. It is collective, and only the leader needs the port. Several that connect are served in turn, by one Accept each.
func (c *Comm) Accept(port *Port, leader int) (*Comm, error) {
	caller := None
	defer func() {
		if caller != None {
			_ = port.device.RemovePeer(context.Background(), caller) // the outcome of the meeting says what matters
		}
	}()
	return c.meetStrangers("Accept", leader, func(ours party) (theirs party, err error) {
		if port == nil {
			return party{}, fmt.Errorf("%w: the leader's port is nil", ErrInvalid)
		}
		if caller == None {
			theirs, caller, err = port.answer(c.waitContext(), ours)
		} else {
			theirs, err = port.swap(c.waitContext(), caller, confirmation, ours)
		}
		return theirs, atPort("accepting", port.device.Address(), err)
	})
}

// Connect returns an inter-communicator with the communicator that calls [Comm.Accept] on a port, which may be of another job.
// It is collective, and only the leader needs the name. It waits for as long as the port is open, or the context allows.
func (c *Comm) Connect(name string, leader int) (*Comm, error) {
	var own *Port
	var address mpidev.Address
	var server int
	defer func() { _ = own.Close() }() // the outcome of the meeting says what matters
	return c.meetStrangers("Connect", leader, func(ours party) (theirs party, err error) {
		tag := confirmation
		if own == nil {
			var secret string
			if address, secret, err = c.process.parsePortName(name); err != nil {
				return party{}, err
			}
			if own, err = c.process.openPort(secret); err != nil {
				return party{}, err
			}
			if server, err = own.device.AddPeer(address); err != nil {
				return party{}, err
			}
			tag = introduction
		}
		theirs, err = own.swap(c.waitContext(), server, tag, ours)
		return theirs, atPort("connecting", address, err)
	})
}

// atPort says where an error happened. It drops a port's number for its peer, which would pass for a rank of the world.
func atPort(doing string, port mpidev.Address, err error) error {
	if err == nil {
		return nil
	}
	if gone, ok := errors.AsType[*PeerError](err); ok {
		err = fmt.Errorf("the other side: %w", gone.Err)
	}
	return fmt.Errorf("mpi: %s at the port %v: %w", doing, port.NIC, err)
}

// DealsWithOtherJobs reports whether this rank has called [Comm.Accept] or [Comm.Connect], or been introduced to a process
// of another job. Its waits may then end with no help from its own job.
func (c *Comm) DealsWithOtherJobs() bool { return c != nil && c.process.strangers.met.Load() }

func (c *Comm) meetStrangers(call string, leader int, swap func(party) (party, error)) (*Comm, error) {
	if err := c.checkLeader(call, leader); err != nil {
		return nil, err
	}
	c.process.strangers.met.Store(true)
	return c.meet(leader, swap)
}

// The tags of the leaders' two exchanges.
const (
	introduction = iota
	confirmation
)

func (p *Port) swap(ctx context.Context, peer, tag int, ours party) (party, error) {
	if err := p.tell(ctx, peer, tag, ours, mpidev.Standard); err != nil {
		return party{}, err
	}
	theirs, _, err := p.hear(ctx, peer, tag)
	return theirs, err
}

// answer serves the first caller that is still there to take the answer.
func (p *Port) answer(ctx context.Context, ours party) (party, int, error) {
	for {
		theirs, caller, err := p.hear(ctx, AnySource, introduction)
		if caller == None {
			return party{}, None, err
		}
		if err == nil {
			err = p.tell(ctx, caller, introduction, ours, mpidev.Synchronous)
		}
		if _, gone := errors.AsType[*PeerError](err); !gone {
			return theirs, caller, err
		}
		_ = p.device.RemovePeer(ctx, caller) // it has gone already
	}
}

func (p *Port) tell(ctx context.Context, peer, tag int, ours party, mode mpidev.Mode) error {
	_, err := p.device.Mailbox().StartSend(mpidev.Data{Buf: ours.encode(), Type: mpidev.ByteType}, peer, tag, mode).WaitOrCancel(ctx)
	return err
}

func (p *Port) hear(ctx context.Context, peer, tag int) (theirs party, from int, err error) {
	m, err := p.device.Mailbox().Mprobe(ctx, peer, tag)
	if err != nil {
		return party{}, None, err
	}
	message := make([]byte, m.Bytes)
	if _, err = m.StartRecv(mpidev.Data{Buf: message, Type: mpidev.ByteType}).Wait(); err != nil {
		return party{}, m.Source, err
	}
	theirs, err = decodeParty(message)
	return theirs, m.Source, err
}

func (p party) encode() []byte {
	return slices.Concat(binary.BigEndian.AppendUint64(nil, p.id), []byte{byte(p.priority)}, bytesOf(p.members))
}

func decodeParty(message []byte) (party, error) {
	const idLen, headLen, each = 8, 8 + 1, int(unsafe.Sizeof(identity{}))
	if len(message)%each != headLen {
		return party{}, fmt.Errorf("%w: the other job's introduction is malformed", ErrMismatch)
	}
	p := party{binary.BigEndian.Uint64(message), Priority(message[idLen]), make([]identity, len(message)/each)}
	copy(bytesOf(p.members), message[headLen:])
	return p, nil
}
