// Package file is the durable channel. Events live in a series of bbolt files,
// the segments, and what has been delivered in a checkpoint. docs/storage.md
// describes the format.
package file

import (
	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
)

func init() {
	channel.Types.Register(conf.Type[channel.Config]{
		Name:      "file",
		Class:     "org.apache.flume.channel.file.FileChannel",
		Help:      "Keeps events on disk, synced, until they are delivered.",
		Configure: configure,
	})
}

const (
	// maxSegmentSize bounds the disk space of an empty channel, and the reach of damage.
	maxSegmentSize = 32 << 20
	// queueLimit is room for one transaction that is being synced and the next.
	queueLimit = 6_600_000
)

type settings struct {
	checkpointDir string
	dataDirs      []string
	segmentSize   int64
	minimumFree   int64
}

func configure(s *conf.Section) channel.Config {
	const cure = "give each file channel its own checkpointDir and dataDirs"
	var c settings
	c.checkpointDir = s.Path("checkpointDir", "~/.flume/file-channel/checkpoint", "Folder of the checkpoint.")
	s.Claim("checkpointDir", "the folder "+c.checkpointDir, cure)
	c.dataDirs = s.PathList("dataDirs", "~/.flume/file-channel/data", "Folders of the events, separated by commas and used in turn.")
	for _, dir := range c.dataDirs {
		if dir != c.checkpointDir {
			s.Claim("dataDirs", "the folder "+dir, cure)
		}
	}
	capacity := s.Int("capacity", 1_000_000, "Most events held.", conf.AtLeast(1), conf.Lenient())
	c.segmentSize = min(maxSegmentSize, int64(s.Int("maxFileSize", maxSegmentSize,
		"Bytes at which a data file is full. Values above the default have no effect.", conf.AtLeast(1), conf.Lenient())))
	c.minimumFree = max(1<<20, int64(s.Int("minimumRequiredSpace", 500<<20,
		"Free bytes below which sources wait; sinks go on. At least 1 MiB.")))

	s.Unused("Transactions hold whatever has arrived.", "transactionCapacity")
	s.Unused("A source waits for room as long as it takes.", "keep-alive", "write-timeout")
	s.Unused("Every transaction is synced.", "fsyncPerTransaction", "fsyncInterval")
	s.Unused("The checkpoint is always current, and nothing is replayed at start.", "checkpointInterval", "checkpointOnClose",
		"checkpoint-timeout", "useDualCheckpoints", "backupCheckpointDir", "compressBackupCheckpoint", "use-fast-replay", "use-log-replay-v1")
	s.Refused("sluice does not encrypt channel files: put the folders on an encrypted file system and remove the key", "encryption.")

	return channel.Config{
		Capacity: capacity, MemoryLimit: queueLimit, Durable: true,
		Open: func(env *component.Env) (channel.Store, channel.Contents, error) { return open(c, env) },
	}
}
