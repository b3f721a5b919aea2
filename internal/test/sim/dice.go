package sim

import "time"

// dice is a stream of random numbers. Goroutines never share one: each forks its own by name, so what it draws does not
// depend on which of them ran first.
type dice uint64

func (d *dice) next() uint64 {
	*d = (*d + 0x9e3779b97f4a7c15)
	x := uint64(*d)
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

func (d dice) fork(name string, n int64) dice {
	for i := range len(name) {
		d = (d ^ dice(name[i])) * 0x100000001b3
	}
	d = dice(d.next()) ^ dice(n)
	return dice(d.next())
}

func (d *dice) below(n int) int { return int(d.next() % uint64(n)) }

func (d *dice) percent(p int) bool { return d.below(100) < p }

func (d *dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.next()%uint64(most-least))
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.below(len(choices))] }
