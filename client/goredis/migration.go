package goredis

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	maxMigrationWait = 10 * time.Second
	migrationPoll    = 50 * time.Millisecond
)

// runThroughMigration waits longer than go-redis does for a slot to move.
// Until then a cluster refuses a script with several keys, where a plain command would have worked.
func runThroughMigration(ctx context.Context, rdb redis.Scripter, script *redis.Script, keys []string, arguments ...any) *redis.Cmd {
	giveUp := time.Now().Add(maxMigrationWait)
	for {
		cmd := script.Run(ctx, rdb, keys, arguments...)
		if !isMoving(cmd.Err()) || time.Now().After(giveUp) {
			return cmd
		}
		select {
		case <-time.After(migrationPoll):
		case <-ctx.Done():
			return cmd
		}
	}
}

func isMoving(err error) bool { return err != nil && hasCode(err, "TRYAGAIN", "ASK ", "MOVED ") }
