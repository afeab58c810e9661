package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	clientService = "ClientService"
	masterService = "MasterService"
	// keyValueCodec lets cells travel behind a request, in the form that the server stores.
	keyValueCodec = "org.apache.hadoop.hbase.codec.KeyValueCodec"

	// preamble asks for version 0 of the protocol, without authentication.
	preamble    = "HBas\x00\x50"
	dialTimeout = 10 * time.Second
	// maxReply has room for a stack trace for each row of a call.
	maxReply = 32 << 20
)

// A conn makes calls to one server, one at a time. It connects when it has to.
type conn struct {
	cluster              *Cluster
	addr, service, codec string

	socket net.Conn
	callID uint64
}

// call sends a request and any cells, and returns the response.
func (c *conn) call(ctx context.Context, method string, request message, cells []byte) (message, error) {
	response, err := c.exchange(ctx, method, request, cells)
	if err != nil {
		c.close() // the server also hangs up after some exceptions
		return nil, fmt.Errorf("server %s: %w", c.addr, err)
	}
	return response, nil
}

func (c *conn) exchange(ctx context.Context, method string, request message, cells []byte) (message, error) {
	var start []byte
	if c.socket == nil {
		socket, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", c.addr)
		if err != nil {
			return nil, err
		}
		c.socket, start = socket, c.greeting()
	}
	socket := c.socket
	if err := socket.SetDeadline(time.Now().Add(c.cluster.Timeout)); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })() // fails only once closed

	c.callID = (c.callID + 1) % (1 << 31)
	// RequestHeader. With the timeout, the server drops a call that has been given up.
	header := message{}.withNumber(1, c.callID).withText(3, method).withNumber(4, 1).
		withNumber(7, uint64(c.cluster.Timeout.Milliseconds()))
	if len(cells) > 0 {
		header = header.with(5, message{}.withNumber(1, uint64(len(cells))))
	}
	head := protowire.AppendVarint(protowire.AppendBytes(nil, header), uint64(len(request)))
	start = binary.BigEndian.AppendUint32(start, uint32(len(head)+len(request)+len(cells)))
	if _, err := (&net.Buffers{start, head, request, cells}).WriteTo(socket); err != nil {
		return nil, withoutAddresses(err)
	}
	response, err := readResponse(socket, c.callID)
	return response, withoutAddresses(err)
}

func (c *conn) greeting() []byte {
	// ConnectionHeader
	header := message{}.with(1, message{}.withText(1, c.cluster.User)).withText(2, c.service)
	if c.codec != "" {
		header = header.withText(3, c.codec)
	}
	return slices.Concat([]byte(preamble), binary.BigEndian.AppendUint32(nil, uint32(len(header))), header)
}

// withoutAddresses drops the local port, which would make each repeat of an error a new one in the log.
func withoutAddresses(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

func readResponse(r io.Reader, callID uint64) (message, error) {
	var length [4]byte
	if _, err := io.ReadFull(r, length[:]); err == io.EOF {
		return nil, errors.New("it closed the connection")
	} else if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > maxReply {
		return nil, fmt.Errorf("its reply starts with %q, which is not HBase's protocol", length)
	}
	reply := make([]byte, size)
	if _, err := io.ReadFull(r, reply); err != nil {
		return nil, err
	}
	header, n := protowire.ConsumeBytes(reply) // ResponseHeader
	if e := message(header).get(2); e != nil {
		return nil, newException(e)
	}
	if n >= 0 && message(header).number(1) == callID {
		if response, n := protowire.ConsumeBytes(reply[n:]); n >= 0 {
			return response, nil
		}
	}
	return nil, errors.New("its reply is not the answer to the call")
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close() // only a reply counts, so nothing is lost here
		c.socket = nil
	}
}

// An exception is one that a server threw.
type exception struct {
	class string // without its package
	text  string
}

// newException reads any of the messages about an exception, which all start
// with its class and its text or stack trace.
func newException(m message) *exception {
	class := string(m.get(1))
	text, _, _ := strings.Cut(string(m.get(2)), "\n")
	text = strings.TrimPrefix(strings.ReplaceAll(text, class+": ", ""), class)
	return &exception{class[strings.LastIndexByte(class, '.')+1:], text}
}

func (e *exception) Error() string {
	text := fmt.Sprintf("%s: %.300s", e.class, e.text)
	switch e.class {
	case "NoSuchColumnFamilyException":
		text, _, _ = strings.Cut(text, " in region ") // the table's whole description follows
		return text + "; add the family to the table, or correct its name"
	case "AccessDeniedException":
		return text + "; grant the permission, or set HADOOP_USER_NAME to a user who has it"
	}
	return text
}

func isException(err error, class string) bool {
	e, ok := errors.AsType[*exception](err)
	return ok && e.class == class
}
