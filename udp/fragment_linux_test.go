package udp_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSocketMeetsTheConditionsForPredictableIPIDs(t *testing.T) {
	fd := openSocket(t).FD()
	mode, err := unix.GetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER)
	require.NoError(t, err)
	assert.Equal(t, unix.IP_PMTUDISC_DO, mode)
	_, err = unix.Getpeername(fd)
	assert.ErrorIs(t, err, unix.ENOTCONN)
}
