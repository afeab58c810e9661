package client

import (
	"context"
	"fmt"
	"time"
)

const procedurePoll = 50 * time.Millisecond

// Create makes the table, and its namespace if that is missing. It is no error
// if someone else has just made them.
func (t *Table) Create(ctx context.Context, families []string) error {
	addr, err := t.cluster.find(ctx, masterNode)
	if err != nil {
		return err
	}
	master := conn{cluster: t.cluster, addr: addr, service: masterService}
	defer master.close()

	schema := message{}.with(1, message{}.withText(1, t.namespace).withText(2, t.name)) // TableSchema
	for _, family := range families {
		schema = schema.with(3, message{}.withText(1, family))
	}
	request := message{}.with(1, schema)
	err = master.procedure(ctx, "CreateTable", request)
	if isException(err, "NamespaceNotFoundException") {
		err = master.procedure(ctx, "CreateNamespace", message{}.with(1, message{}.withText(1, t.namespace)))
		if err == nil || isException(err, "NamespaceExistException") {
			err = master.procedure(ctx, "CreateTable", request)
		}
	}
	if err != nil && !isException(err, "TableExistsException") {
		return fmt.Errorf("create the table %s: %w", t, err)
	}
	return nil
}

// procedure makes a call that the master carries out in the background, and waits for its end.
func (c *conn) procedure(ctx context.Context, method string, request message) error {
	const running = 1
	started, err := c.call(ctx, method, request, nil)
	id := started.number(1)
	if err != nil || id == 0 { // an old master answers when it is done
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.cluster.Timeout)
	defer cancel()
	for {
		result, err := c.call(ctx, "getProcedureResult", message{}.withNumber(1, id), nil)
		if err != nil {
			return err
		}
		if failure := result.get(5); failure != nil { // ForeignExceptionMessage
			return newException(failure.get(2))
		}
		if result.number(1) != running {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the master has not finished: %w", ctx.Err())
		case <-time.After(procedurePoll):
		}
	}
}
