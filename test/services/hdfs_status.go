package services

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// hadoopStatus holds the fields we use of the NameNodeInfo and DataNodeInfo beans.
type hadoopStatus struct {
	Safemode           string // empty outside safe mode
	LiveNodes          string // JSON
	BPServiceActorInfo string // JSON
}

func readStatus(ctx context.Context, webAddr, service string) (status hadoopStatus, err error) {
	url := fmt.Sprintf("http://%s/jmx?qry=Hadoop:service=%s,name=%[2]sInfo", webAddr, service)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return status, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, err
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	var reply struct{ Beans []hadoopStatus }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return status, err
	}
	if len(reply.Beans) == 0 {
		return status, fmt.Errorf("the %s has no status yet", service)
	}
	return reply.Beans[0], nil
}

// AwaitSafeModeEnd waits until the NameNode accepts writes. After a restart
// with data, Hadoop holds safe mode for 30 seconds.
func (h *HDFS) AwaitSafeModeEnd(ctx context.Context) error {
	return h.NameNode.process.await(ctx, func(ctx context.Context) error {
		status, err := readStatus(ctx, h.webAddr, "NameNode")
		if err == nil && status.Safemode != "" {
			return errors.New(status.Safemode)
		}
		return err
	})
}

func (h *HDFS) nameNodeReady(context.Context) error {
	client, err := h.Client()
	if err != nil {
		return err
	}
	_, err = client.Stat("/")
	return errors.Join(err, client.Close())
}

// dataNodeReady asks both sides, as the NameNode counts a killed DataNode as
// live for ten minutes, and places no block on one before its first heartbeat.
func (h *HDFS) dataNodeReady(ctx context.Context, dataAddr, webAddr string) error {
	status, err := readStatus(ctx, webAddr, "DataNode")
	if err != nil {
		return err
	}
	if !strings.Contains(status.BPServiceActorInfo, `"RUNNING"`) {
		return errors.New("not registered with the NameNode")
	}
	if status, err = readStatus(ctx, h.webAddr, "NameNode"); err != nil {
		return err
	}
	var live map[string]struct{ Capacity int64 }
	if err := json.Unmarshal([]byte(status.LiveNodes), &live); err != nil {
		return err
	}
	if live[dataAddr].Capacity == 0 {
		return errors.New("no heartbeat has reached the NameNode")
	}
	return nil
}
