package kafkaconsume

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/IBM/sarama"
)

// rebalanceTimeout is how long the group waits for this member to join again.
const rebalanceTimeout = time.Minute

// A member is the agent's place in one generation of the group.
type member struct {
	*cluster
	id         string
	generation int32
	assigned   []place
	// planned holds, if this member shared out the partitions, how many each of
	// the group's topics had. It falls to that member to notice a change.
	planned map[string]int
}

// expelled reports whether err means that the partitions may be another's by now.
func expelled(err error) bool {
	return errors.Is(err, sarama.ErrUnknownMemberId) || errors.Is(err, sarama.ErrIllegalGeneration)
}

// rebalancing reports whether err only asks the member to join again.
func rebalancing(err error) bool {
	return expelled(err) || errors.Is(err, sarama.ErrRebalanceInProgress) || errors.Is(err, sarama.ErrMemberIdRequired)
}

// join asks for a place in the next generation, and waits until all members have.
func (c *cluster) join(ctx context.Context, id string, topics []string) (*sarama.JoinGroupResponse, error) {
	request := sarama.NewJoinGroupRequest(c.version)
	request.GroupId, request.MemberId, request.ProtocolType = c.config.Group, id, "consumer"
	request.SessionTimeout = int32(c.config.sessionTimeout.Milliseconds())
	request.RebalanceTimeout = int32(rebalanceTimeout.Milliseconds())
	for _, strategy := range c.config.strategies {
		if err := request.AddGroupProtocolMetadata(strategy.Name(), &sarama.ConsumerGroupMemberMetadata{Topics: topics}); err != nil {
			return nil, err
		}
	}
	return ask(ctx, c, func(coordinator *sarama.Broker) (*sarama.JoinGroupResponse, error) {
		b := c.dial(coordinator.Addr())
		defer hangUp(b)
		response, err := b.JoinGroup(request)
		if err != nil {
			return nil, err
		}
		return response, failure(response.Err)
	})
}

// sync completes a join, and returns the member with its partitions.
func (c *cluster) sync(ctx context.Context, joined *sarama.JoinGroupResponse) (*member, error) {
	m := &member{cluster: c, id: joined.MemberId, generation: joined.GenerationId}
	request := &sarama.SyncGroupRequest{GroupId: c.config.Group, MemberId: m.id, GenerationId: m.generation}
	if joined.LeaderId == m.id {
		if err := m.plan(ctx, joined, request); err != nil {
			return nil, err
		}
	}
	topics, err := ask(ctx, c, func(b *sarama.Broker) (map[string][]int32, error) {
		response, err := b.SyncGroup(request)
		if err != nil {
			return nil, err
		}
		if len(response.MemberAssignment) == 0 || response.Err != sarama.ErrNoError {
			return nil, failure(response.Err)
		}
		assignment, err := response.GetMemberAssignment()
		return assignment.Topics, err
	})
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		for _, number := range slices.Sorted(slices.Values(topics[topic])) {
			m.assigned = append(m.assigned, place{topic, number})
		}
	}
	return m, err
}

// plan shares out the partitions of all members' topics, into request.
func (m *member) plan(ctx context.Context, joined *sarama.JoinGroupResponse, request *sarama.SyncGroupRequest) error {
	members, err := joined.GetMembers()
	if err != nil {
		return err
	}
	m.planned = map[string]int{}
	for _, other := range members {
		for _, topic := range other.Topics {
			m.planned[topic] = 0
		}
	}
	if m.planned, err = m.countPartitions(ctx); err != nil {
		return err
	}
	partitions := map[string][]int32{}
	for topic, count := range m.planned {
		for number := range int32(count) {
			partitions[topic] = append(partitions[topic], number)
		}
	}
	i := slices.IndexFunc(m.config.strategies, func(s sarama.BalanceStrategy) bool { return s.Name() == joined.GroupProtocol })
	if i < 0 {
		return fmt.Errorf("the group has chosen the unknown strategy %q", joined.GroupProtocol)
	}
	var plan sarama.BalanceStrategyPlan
	if len(partitions) > 0 {
		if plan, err = m.config.strategies[i].Plan(members, partitions); err != nil {
			return err
		}
	}
	for id := range members {
		if err := request.AddGroupAssignmentMember(id, &sarama.ConsumerGroupMemberAssignment{Topics: plan[id]}); err != nil {
			return err
		}
	}
	return nil
}

// countPartitions returns how many partitions the planned topics have now.
func (m *member) countPartitions(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	if len(m.planned) == 0 {
		return counts, nil
	}
	l, err := m.metadata(ctx, sarama.NewMetadataRequest(m.version, slices.Collect(maps.Keys(m.planned))), everyTopic)
	if err != nil {
		return nil, err
	}
	for topic := range m.planned {
		counts[topic] = l.topics[topic].partitions
	}
	return counts, nil
}

func (m *member) heartbeat(ctx context.Context) error {
	_, err := ask(ctx, m.cluster, func(b *sarama.Broker) (*sarama.HeartbeatResponse, error) {
		response, err := b.Heartbeat(&sarama.HeartbeatRequest{GroupId: m.config.Group, MemberId: m.id, GenerationId: m.generation})
		if err != nil {
			return nil, err
		}
		return response, failure(response.Err)
	})
	return err
}

// leave lets the others have a member's partitions without waiting for its timeout.
func (c *cluster) leave(ctx context.Context, id string) error {
	_, err := ask(ctx, c, func(b *sarama.Broker) (*sarama.LeaveGroupResponse, error) {
		response, err := b.LeaveGroup(&sarama.LeaveGroupRequest{GroupId: c.config.Group, MemberId: id})
		if err != nil || expelled(response.Err) {
			return nil, err
		}
		return response, failure(response.Err)
	})
	return err
}

// A groupOffset is what the group holds for a partition.
type groupOffset struct {
	offset   int64
	metadata string
}

// committed returns the group's offsets, for those of the places that have one.
func (c *cluster) committed(ctx context.Context, places []place) (map[place]groupOffset, error) {
	if len(places) == 0 {
		return nil, nil
	}
	partitions := map[string][]int32{}
	for _, p := range places {
		partitions[p.topic] = append(partitions[p.topic], p.number)
	}
	return ask(ctx, c, func(b *sarama.Broker) (map[place]groupOffset, error) {
		response, err := b.FetchOffset(sarama.NewOffsetFetchRequest(c.version, c.config.Group, partitions))
		if err == nil {
			err = failure(response.GroupError())
		}
		if err != nil {
			return nil, fmt.Errorf("read the group's offsets: %w", err)
		}
		offsets := map[place]groupOffset{}
		for _, p := range places {
			block := response.GetBlock(p.topic, p.number)
			if block == nil {
				return nil, fmt.Errorf("read the group's offset of %s: %w", p, sarama.ErrIncompleteResponse)
			}
			if err := failure(block.Err); err != nil {
				return nil, fmt.Errorf("read the group's offset of %s: %w", p, err)
			}
			if block.Offset >= 0 {
				offsets[p] = groupOffset{block.Offset, block.Metadata}
			}
		}
		return offsets, nil
	})
}

// commit sets the group's offsets, and fails unless the coordinator confirms each.
func (m *member) commit(ctx context.Context, offsets map[place]groupOffset) error {
	if len(offsets) == 0 {
		return nil
	}
	request := sarama.NewOffsetCommitRequest(m.client.Config(), m.config.Group)
	request.ConsumerID, request.ConsumerGroupGeneration = m.id, m.generation
	places := sorted(offsets)
	for _, p := range places {
		request.AddBlockWithLeaderEpoch(p.topic, p.number, offsets[p].offset, -1, 0, offsets[p].metadata)
	}
	_, err := ask(ctx, m.cluster, func(b *sarama.Broker) (*sarama.OffsetCommitResponse, error) {
		response, err := b.CommitOffset(request)
		if err != nil {
			return nil, err
		}
		for _, p := range places {
			code, answered := response.Errors[p.topic][p.number]
			if !answered {
				return nil, fmt.Errorf("commit the offset of %s: %w", p, sarama.ErrIncompleteResponse)
			}
			if err := failure(code); err != nil {
				return nil, fmt.Errorf("commit the offset of %s: %w", p, err)
			}
		}
		return response, nil
	})
	return err
}
