// Package logger is the sink that writes each event to the agent's log.
package logger

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/sink"
)

func init() {
	sink.Types.Register(conf.Type[sink.Open]{
		Name:      "logger",
		Class:     "org.apache.flume.sink.LoggerSink",
		Help:      "Logs each event's headers and first bytes at level INFO.",
		Configure: configure,
	})
}

func configure(s *conf.Section) sink.Open {
	limit := s.Int("maxBytesToLog", rowLength, "Bytes of the body to show.", conf.AtLeast(0), conf.Lenient())
	return func(env *component.Env, in *channel.Taker) (sink.Sink, error) {
		log, ctx := env.Log.Handler(), context.Background()
		shown := log.Enabled(ctx, slog.LevelInfo)
		if !shown {
			env.Log.Warn("the log level is above INFO, so this sink's events are counted but not shown")
		}
		return sink.Each{In: in, Write: func(b channel.Block) error {
			if !shown {
				env.Count("not shown", b.Len())
				return nil
			}
			for i := range b.Len() {
				body := b.Body(i)
				text := describe(b.AppendHeaders(nil, i), body[:min(len(body), limit)])
				if err := log.Handle(ctx, slog.NewRecord(time.Now(), slog.LevelInfo, text, 0)); err != nil {
					return err
				}
			}
			return nil
		}}, nil
	}
}

const rowLength = 16

// describe gives the text that Flume logs for an event.
func describe(headers []event.Header, body []byte) string {
	var text strings.Builder
	text.WriteString("Event: { headers:{")
	for i, h := range headers {
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(h.Name + "=" + h.Value)
	}
	text.WriteString("} body:")
	for at := 0; at < len(body); at += rowLength {
		if at > 0 {
			fmt.Fprintf(&text, "\n%08X", at)
		}
		row := body[at:min(at+rowLength, len(body))]
		fmt.Fprintf(&text, " %-*s", 3*rowLength, fmt.Sprintf("% X", row))
		for _, c := range row {
			if c < ' ' || c > '~' {
				c = '.'
			}
			text.WriteByte(c)
		}
	}
	return text.String() + " }"
}
