package softnic

import (
	"errors"
	"fmt"

	"github.com/verbena-mpi/verbena/verbs"
)

type pd struct {
	e *engine
}

// A region holds its slice, which keeps the memory alive and off the stack. A software NIC needs no other pinning.
type region struct {
	pd     *pd
	buf    []byte
	access verbs.Access
}

func (d device) AllocPD() (verbs.PD, error) {
	defer d.e.enter().Leave()
	if d.e.closed {
		return nil, verbs.ErrClosed
	}
	return &pd{d.e}, nil
}

func (e *engine) ownPD(p verbs.PD) (*pd, error) {
	own, ok := p.(*pd)
	switch {
	case e.closed:
		return nil, verbs.ErrClosed
	case !ok || own.e != e:
		return nil, foreign("protection domain")
	}
	return own, nil
}

func foreign(what string) error {
	return fmt.Errorf("%w: the %s is missing or belongs to another device", verbs.ErrInvalid, what)
}

func (p *pd) RegisterMR(buf []byte, access verbs.Access) (verbs.MR, error) {
	defer p.e.enter().Leave()
	return p.e.RegisterMR(p, buf, access)
}

func (e *engine) RegisterMR(p verbs.PD, buf []byte, access verbs.Access) (verbs.MR, error) {
	own, err := e.ownPD(p)
	if err != nil {
		return verbs.MR{}, err
	}
	key, ok := e.regions.Add(region{own, buf, access})
	if !ok {
		return verbs.MR{}, errors.New("softnic: no memory key is free")
	}
	return verbs.MR{RKey: verbs.RKey(key)}, nil
}

func (p *pd) DeregisterMR(mr verbs.MR) error {
	defer p.e.enter().Leave()
	return p.e.DeregisterMR(p, mr)
}

func (e *engine) DeregisterMR(p verbs.PD, mr verbs.MR) error {
	if r := e.regions.Find(uint32(mr.RKey)); r == nil || r.pd != p {
		return fmt.Errorf("%w: the protection domain has no region with key %#x", verbs.ErrInvalid, mr.RKey)
	}
	e.regions.Remove(uint32(mr.RKey))
	return nil
}

// memory returns the bytes that a peer names, if it may have that access to all of them.
func (p *pd) memory(key verbs.RKey, addr uint64, n int, access verbs.Access) ([]byte, bool) {
	r := p.e.regions.Find(uint32(key))
	if r == nil || r.pd != p || r.access&access == 0 || addr > uint64(len(r.buf)) || uint64(n) > uint64(len(r.buf))-addr {
		return nil, false
	}
	return r.buf[addr:][:n], true
}
