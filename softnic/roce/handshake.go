package roce

import (
	"github.com/verbena-mpi/verbena/softnic/internal/cm/mad"
	"github.com/verbena-mpi/verbena/softnic/roce/internal/wire"
)

// A conn is the connection manager's [cm.End].

func (c *conn) Terms(limit int) (mad.Block, int) {
	p := c.port
	extensions, datagram := AllExtensions&^p.config.Disable, p.link.Limits().Datagram
	if c.service != wire.RC {
		extensions = 0
	}
	if limit != 0 {
		extensions, datagram = extensions&^FullPackets, limit+p.headroom()
	}
	window := p.rails[c.Rail()].Reliable.Window(datagram)
	return mad.Block{Extensions: uint8(extensions), Datagram: datagram, Window: window}, p.pathMTU(datagram)
}

func (c *conn) Agree(block mad.Block) {
	p, attr := c.port, &c.qp.Attr
	if block.Version != 0 {
		c.path, attr.PathMTU = p.verbenaPath(Extensions(block.Extensions), block.Datagram), p.pathMTU(block.Datagram)
	} else {
		c.path = p.standardPath(attr.PathMTU)
		block.Window = c.rail.Reliable.Window(c.datagram)
	}
	c.startResponder()
	c.startRequester(block.Window)
}

func (c *conn) Open() {
	c.conversing = c.service == wire.RC
	c.Ring()
}

func (c *conn) Expected() uint32 { return c.Ack().Next() }

func (c *conn) Disconnect() {
	c.flushFatal()
	c.Handshake.Disconnect()
}
