package fill

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// Settle waits while the server is writing out what a fill left in its memory, which would otherwise slow whichever
// measurement came first. It returns when the number of dirty pages has not fallen for three seconds.
func Settle(ctx context.Context, dsn string) error {
	db, err := sql.Open("mysql", dsn)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	for least, fell := math.MaxInt, time.Now(); least > 0 && time.Since(fell) < 3*time.Second; time.Sleep(250 * time.Millisecond) {
		var dirty int
		if err := db.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_dirty'").Scan(new(string), &dirty); err != nil {
			return err
		}
		if dirty < least {
			least, fell = dirty, time.Now()
		}
	}
	return nil
}
