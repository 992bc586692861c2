package mpi

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzNames takes a text as the name of a port, and as the addresses that a rank publishes.
func FuzzNames(f *testing.F) {
	f.Add("roce/" + wireFormat() + "@[fe80::1%e0]:4000/19792/00c0ffee12345678#a secret\r\n")
	f.Add("roce@#a secret")
	f.Add("192.0.2.1:7,[2001:db8::1]:9")
	p := process{wire: RoCE}
	f.Fuzz(func(t *testing.T, text string) {
		address, secret, err := p.parsePortName(text)
		if err == nil {
			require.True(t, address.NIC.IsValid())
			again, secretAgain, err := p.parsePortName(fmt.Sprintf("%s/%s@%v#%s", p.wire, wireFormat(), address, secret))
			require.NoError(t, err)
			require.Equal(t, address, again)
			require.Equal(t, secret, secretAgain)
		} else {
			require.NotContains(t, err.Error(), "#", "it may quote the secret")
		}
		if addrs, err := parseRails([]byte(text)); err == nil {
			var rails []Rail
			for _, addr := range addrs {
				rails = append(rails, Rail{Addr: addr})
			}
			again, err := parseRails(formatRails(rails))
			require.NoError(t, err)
			require.Equal(t, addrs, again)
		}
	})
}

// FuzzParty takes a message as another job's introduction at a port.
func FuzzParty(f *testing.F) {
	f.Add(party{}.encode())
	f.Add(party{id: 7, priority: 1, members: []identity{{job: 1, port: 4791}, {job: 1, worldRank: 1}}}.encode())
	f.Fuzz(func(t *testing.T, message []byte) {
		if p, err := decodeParty(message); err == nil {
			require.Equal(t, message, p.encode())
		} else {
			require.ErrorIs(t, err, ErrMismatch)
		}
	})
}
