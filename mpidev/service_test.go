package mpidev_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/testenv"
	"github.com/verbena-mpi/verbena/mpidev"
	"github.com/verbena-mpi/verbena/udp/sim"
)

const (
	serviceNumber = 7
	serviceRecord = 60 << 10 // the most data in one record
)

func serviceNoise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func serviceEcho(i *mpidev.Invocation) ([]byte, error) { return i.Args, nil }

func serviceTowns(t *testing.T, f func(*testing.T, *town)) {
	eachGuestWire(t, func(t *testing.T, wire guestWire) { runTown(t, wire, sim.Config{}, func(w *town) { f(t, w) }) })
}

// serviceGo is meanwhile on a device's own host, so that a pause stops it.
func serviceGo(w *town, e *embedded, f func()) (join func()) {
	ended := w.director.NewParker()
	e.host.Go(func() {
		f()
		ended.Unpark()
	})
	return ended.Park
}

// A servicePair is a server and a client that have met.
type servicePair struct {
	w              *town
	server, client *embedded
	service        *mpidev.Service
	there, back    int
}

func newServicePair(w *town, limit int, handler mpidev.Handler) *servicePair {
	p := &servicePair{w: w, server: w.open(), client: w.open()}
	var err error
	p.service, err = p.server.NewService(serviceNumber, limit, handler)
	require.NoError(w.t, err)
	p.there, p.back = p.client.meet(p.server)
	return p
}

func (p *servicePair) call(method uint64, args []byte) ([]byte, error) {
	return p.client.Call(context.Background(), p.there, serviceNumber, method, args, nil)
}

// start makes n calls at once, and returns a function that waits for their errors.
func (p *servicePair) start(n int, method uint64, args []byte) func() []error {
	errs, joins := make([]error, n), make([]func(), n)
	for i := range n {
		joins[i] = serviceGo(p.w, p.client, func() { _, errs[i] = p.call(method, args) })
	}
	return func() []error {
		for _, join := range joins {
			join()
		}
		return errs
	}
}

func (p *servicePair) requireEcho(args []byte) {
	p.w.t.Helper()
	reply, err := p.call(0, args)
	require.NoError(p.w.t, err)
	require.True(p.w.t, bytes.Equal(args, reply), "the reply to %d bytes differs", len(args))
}

// serviceLinger is a handler that echoes for method 0, and otherwise waits for its context to end.
func serviceLinger(w *town, running *int) mpidev.Handler {
	return func(i *mpidev.Invocation) ([]byte, error) {
		*running++
		for i.Method != 0 && i.Context.Err() == nil {
			w.director.Sleep(100 * time.Millisecond)
		}
		*running--
		return i.Args, i.Context.Err()
	}
}

func TestCallGetsTheRoomThatAWindowsInvocationsLeave(t *testing.T) {
	serviceTowns(t, func(t *testing.T, w *town) {
		d := w.open()
		_, err := d.NewService(serviceNumber, 1, serviceEcho)
		require.NoError(t, err)
		win, err := d.World().NewWindow(mpidev.WindowConfig{ID: 1, Handler: func(*mpidev.Invocation) ([]byte, error) {
			w.director.Sleep(time.Millisecond)
			return nil, nil
		}})
		require.NoError(t, err)
		require.NoError(t, win.Synchronize(mpidev.Synchronization{Kind: mpidev.LockAll}))
		for range 300 { // more than may wait for one peer
			require.NoError(t, win.StartAccess(&mpidev.Access{Verb: mpidev.Invoke}).Free())
		}
		_, err = d.Call(context.Background(), 0, serviceNumber, 0, nil, nil)
		require.NoError(t, errors.Join(err, win.Synchronize(mpidev.Synchronization{Kind: mpidev.UnlockAll}), win.Free()))
	})
}

func TestServiceAnswersEachCallOnce(t *testing.T) {
	data := serviceNoise(4 * serviceRecord)
	inTowns(t, func(t *testing.T, w *town) {
		calls := 0
		p := newServicePair(w, 4, func(i *mpidev.Invocation) ([]byte, error) {
			calls++
			w.director.Sleep(time.Duration(len(i.Args)%7) * 50 * time.Microsecond)
			return i.Args, nil
		})
		var joins []func()
		for i, n := range []int{0, 1, 100, serviceRecord - 1, serviceRecord, serviceRecord + 1, 2 * serviceRecord, 3*serviceRecord + 5} {
			joins = append(joins, w.meanwhile(func() { p.requireEcho(data[i:][:n]) }))
		}
		for _, join := range joins {
			join()
		}
		require.Equal(t, len(joins), calls)
	})
}

func TestServiceTakesMaxArgsAndNoMore(t *testing.T) {
	data := serviceNoise(mpidev.MaxArgs + 1)
	serviceTowns(t, func(t *testing.T, w *town) {
		p := newServicePair(w, 1, func(i *mpidev.Invocation) ([]byte, error) {
			if i.Method == 1 {
				return data, nil
			}
			return i.Args, nil
		})
		_, err := p.call(0, data)
		require.ErrorIs(t, err, mpidev.ErrInvalid)
		_, err = p.call(1, nil)
		require.ErrorIs(t, err, mpidev.ErrHandler)
		p.requireEcho(data[1:])
	})
}

func TestServiceRelaysFailuresAndGoesOn(t *testing.T) {
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		server, client := openOnSockets(t, wire), openOnSockets(t, wire) // Goexit would end the simulator
		defer server.nic.Close()
		defer client.nic.Close()
		_, err := server.NewService(serviceNumber, 1, func(i *mpidev.Invocation) ([]byte, error) {
			switch i.Method {
			case 1:
				return nil, mpidev.ErrClosed
			case 2:
				panic("no luck")
			case 3:
				runtime.Goexit()
			case 4:
				return nil, mpidev.ErrNoHandler
			case 5:
				return server.Call(i.Context, 0, serviceNumber+1, 0, nil, nil)
			}
			i.Args = i.Args[len(i.Args)-1:]
			return i.Args, nil
		})
		require.NoError(t, err)
		p := servicePair{client: client, there: client.add(server.Address())}
		for i, kind := range []error{mpidev.ErrHandler, mpidev.ErrPanic, mpidev.ErrPanic, mpidev.ErrNoHandler, mpidev.ErrHandler} {
			_, err = p.call(uint64(i+1), nil)
			require.ErrorIs(t, err, kind)
			reply, err := p.call(0, letter(1000, 0))
			require.NoError(t, err)
			require.Equal(t, letter(1, 0), reply)
		}
		_, err = client.Call(t.Context(), p.there, serviceNumber+1, 0, nil, nil)
		require.ErrorIs(t, err, mpidev.ErrNoHandler)
		_, err = client.Call(t.Context(), 99, serviceNumber, 0, nil, nil)
		require.ErrorAs(t, err, new(*mpidev.PeerError))
		_, err = server.NewService(serviceNumber, 1, serviceEcho)
		require.ErrorIs(t, err, mpidev.ErrInvalid)
	})
}

func TestSlowHandlerOnALentGoroutineStallsNothing(t *testing.T) {
	serviceTowns(t, func(t *testing.T, w *town) {
		running := 0
		p := newServicePair(w, 100, serviceLinger(w, &running))
		served := w.meanwhile(func() { assert.ErrorIs(t, p.service.Serve(context.Background()), mpidev.ErrClosed) })
		slow, began := p.start(20, 1, nil), w.Now()
		w.director.Sleep(time.Microsecond)
		p.requireEcho(letter(note, 0))
		p.client.converse(p.server, p.there, p.back)
		require.Less(t, w.Now()-began, 10*time.Millisecond)
		require.Equal(t, 20, running)
		require.NoError(t, p.service.Close(context.Background()))
		served()
		for _, err := range slow() {
			require.ErrorIs(t, err, mpidev.ErrNoHandler)
		}
	})
}

func TestCallsUnderWayEndWithEitherSide(t *testing.T) {
	remove := func(e *embedded, peer int) error { return e.RemovePeer(context.Background(), peer) }
	for name, test := range map[string]struct {
		end   func(*servicePair) error
		cause error
	}{
		"client closes":  {func(p *servicePair) error { return p.client.Close() }, mpidev.ErrClosed},
		"client dies":    {func(p *servicePair) error { return p.client.nic.Close() }, mpidev.ErrClosed},
		"client removes": {func(p *servicePair) error { return remove(p.client, p.there) }, mpidev.ErrRemoved},
		"server closes":  {func(p *servicePair) error { return p.server.Close() }, nil},
		"server removes": {func(p *servicePair) error { return remove(p.server, p.back) }, nil},
		"they are parted": {func(p *servicePair) error {
			p.w.Partition(p.client.host, p.server.host)
			return nil
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inTowns(t, func(t *testing.T, w *town) {
				running := 0
				p := newServicePair(w, 3, serviceLinger(w, &running))
				calls := p.start(260, 1, nil) // some run, some are queued, and some wait for room
				w.director.Sleep(time.Second)
				require.Equal(t, 3, running)
				require.NoError(t, test.end(p))
				for _, err := range calls() {
					if require.Error(t, err); test.cause != nil {
						require.ErrorIs(t, err, test.cause)
					}
				}
				require.NoError(t, p.service.Drain(context.Background()))
				require.Zero(t, running)
			})
		})
	}
}

func TestStalledCallerHoldsFewReplies(t *testing.T) {
	reply := make([]byte, 1<<20)
	serviceTowns(t, func(t *testing.T, w *town) {
		handled := 0
		var p *servicePair
		p = newServicePair(w, 1, func(*mpidev.Invocation) ([]byte, error) {
			if handled++; handled == 1 {
				w.director.Sleep(time.Millisecond)
				p.client.host.Pause(2 * time.Second)
			}
			return reply, nil
		})
		calls := p.start(30, 0, nil)
		w.director.Sleep(time.Second)
		require.Less(t, handled, 20)
		require.NoError(t, errors.Join(calls()...))
	})
}

func TestLoanKeepsToItsBoundsRightsPeerAndTime(t *testing.T) {
	data := serviceNoise(parcel)
	inTowns(t, func(t *testing.T, w *town) {
		owner, user, stranger := w.open(), w.open(), w.open()
		toUser, toOwner := owner.meet(user)
		_, strangerToOwner := owner.meet(stranger)
		memory, got := make([]byte, parcel), make([]byte, parcel)
		rw, err := owner.Lend(memory, toUser, true)
		require.NoError(t, err)
		ro, err := owner.Lend(memory, toUser, false)
		require.NoError(t, err)
		require.NoError(t, user.WriteLoan(data[:5], toOwner, rw.ID(), 0))
		require.NoError(t, user.WriteLoan(data[5:], toOwner, rw.ID(), 5))
		require.NoError(t, user.ReadLoan(nil, toOwner, ro.ID(), 0))
		require.NoError(t, user.ReadLoan(got, toOwner, ro.ID(), 0))
		require.True(t, bytes.Equal(data, got))

		clear(got)
		refusals := []error{
			user.WriteLoan(got, toOwner, ro.ID(), 0),
			user.WriteLoan(got, toOwner, rw.ID(), 1),
			user.WriteLoan(got, toOwner, rw.ID(), -1),
			user.ReadLoan(got, toOwner, rw.ID(), math.MaxInt),
			user.ReadLoan(got, toOwner, ro.ID()+1, 0),
			stranger.ReadLoan(got, strangerToOwner, rw.ID(), 0),
			stranger.WriteLoan(got, strangerToOwner, rw.ID(), 0),
		}
		require.NoError(t, rw.Revoke(guestPatience))
		for i, err := range append(refusals, user.WriteLoan(got, toOwner, rw.ID(), 0)) {
			require.ErrorIs(t, err, mpidev.ErrRange, "access %d", i)
		}
		require.True(t, bytes.Equal(data, memory))
		require.Equal(t, parcel, bytes.Count(got, []byte{0}))
		owner.converse(user, toUser, toOwner)
	})
}

func TestLoanRevokedDuringATransferIsLeftAlone(t *testing.T) {
	const size, grace = 3 << 20, time.Second
	serviceTowns(t, func(t *testing.T, w *town) {
		for _, test := range []struct{ writes, stalls bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
			owner, user := w.open(), w.open()
			toUser, toOwner := owner.meet(user)
			memory, buf, access := letter(size, 0), letter(size, 1), user.ReadLoan
			if test.writes {
				access = user.WriteLoan
			}
			loan, err := owner.Lend(memory, toUser, true)
			require.NoError(t, err)
			var accessErr error
			w.director.Sleep(10 * time.Millisecond) // until the background serves the owner
			join := serviceGo(w, user, func() { accessErr = access(buf, toOwner, loan.ID(), 0) })
			if w.director.Sleep(500 * time.Microsecond); test.stalls {
				user.host.Pause(5 * grace)
			}
			began := w.Now()
			err = loan.Revoke(grace)
			require.Positive(t, w.Now()-began, "no transfer was under way")
			require.Less(t, w.Now()-began, 2*grace)
			whole := bytes.Equal(memory, buf)
			clear(memory)
			join()
			require.Equal(t, size, bytes.Count(memory, []byte{0}), "%+v", test)
			require.Zero(t, bytes.Count(buf, []byte{0}), "%+v", test)
			if test.stalls {
				require.ErrorIs(t, err, mpidev.ErrRemoved)
				require.Error(t, accessErr)
			} else {
				require.NoError(t, errors.Join(err, accessErr))
				require.True(t, whole || !test.writes && bytes.Equal(letter(size, 0), buf))
			}
		}
	})
}

func TestCloseWithinGivesUpOnAStalledGuest(t *testing.T) {
	serviceTowns(t, func(t *testing.T, w *town) {
		p := newServicePair(w, 1, serviceEcho)
		p.requireEcho(nil)
		p.client.host.Pause(time.Minute)
		began := w.Now()
		require.NoError(t, p.server.CloseWithin(time.Second))
		require.Less(t, w.Now()-began, 2*time.Second)
	})
}

func TestClientsThatDieInACallLeaveMemoryFlat(t *testing.T) {
	testenv.Slow(t)
	const few = 10
	eachGuestWire(t, func(t *testing.T, wire guestWire) {
		runTown(t, wire, sim.Config{Limit: 24 * time.Hour}, func(w *town) {
			nic, h := w.openNIC(w.NewHost(), guestPort), w.NewHost()
			w.nics = append(w.nics, nic)
			hub, err := mpidev.Open(nic, mpidev.Config{Incarnation: 1, Patience: guestPatience})
			require.NoError(t, err)
			running := 0
			_, err = hub.NewService(serviceNumber, few, func(i *mpidev.Invocation) ([]byte, error) {
				for running++; i.Context.Err() == nil; {
					w.director.Sleep(5 * time.Second)
				}
				running--
				return i.Args, nil
			})
			require.NoError(t, err)
			heapAfter := func(crowds int) int {
				for range crowds {
					nic := w.openNIC(h, 0)
					for i := range few {
						client := w.openOn(h, nic, uint16(1+i))
						h.Go(func() {
							_, err := client.Call(context.Background(), client.add(hub.Address()), serviceNumber, 0, letter(note, 0), nil)
							assert.ErrorIs(t, err, mpidev.ErrClosed)
						})
					}
					w.director.Sleep(time.Second)
					require.Equal(t, few, running)
					require.NoError(t, nic.Close())
					w.director.Sleep(3 * guestPatience)
					require.Zero(t, running)
				}
				return liveHeap()
			}
			// The heap swings by about the size of one NIC's clients, so those are few. The bound is 350 bytes a client.
			before := heapAfter(20)
			growth := heapAfter(3000/few) - before
			t.Log("the heap grew by", growth)
			require.Less(t, growth, 1<<20)
			require.NoError(t, hub.Close())
		})
	})
}
