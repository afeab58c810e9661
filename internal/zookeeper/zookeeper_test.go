package zookeeper

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestEachServersFailureIsNamed(t *testing.T) {
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	web, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() {
		conn, err := web.Accept()
		if err == nil {
			_, err = conn.Write([]byte("HTTP/1.1 400 Bad Request\r\n\r\n"))
			t.Cleanup(func() { _ = conn.Close() })
		}
		served <- errors.Join(err, web.Close())
	}()
	_, err = Read(t.Context(), []string{closed.Listener.Addr().String(), web.Addr().String()}, "/a")
	for _, want := range []string{"connection refused", web.Addr().String() + ": it gives no session"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	if err := <-served; err != nil {
		t.Fatal(err)
	}
}

func TestASilentServerIsLeftWhenTheContextEnds(t *testing.T) {
	silent := httptest.NewUnstartedServer(nil)
	defer silent.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := Read(ctx, []string{silent.Listener.Addr().String()}, "/a"); err == nil {
		t.Error("the read succeeded")
	}
}
