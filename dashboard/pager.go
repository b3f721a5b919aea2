package dashboard

import (
	"maps"
	"math"
	"net/url"

	"github.com/sagagen/saga/dashboard/internal/timeline"
)

// maxCells is the most cells in the map of a long timeline.
const maxCells = 120

// pager divides a list that is in memory into pages.
type pager struct {
	Page, Pages, Total int
	Cells              []cell

	name             string
	query            url.Values
	size, start, end int
}

// cell stands for one page or several, and leads to the one that most deserves a look.
type cell struct {
	Address  string
	From, To int
	Trouble  timeline.Trouble
	Current  bool
}

// newPager takes a page past the end for the last, so that a link to the last page follows a history as it grows.
func newPager(name string, query url.Values, total, size int) (pager, error) {
	p := pager{name: name, query: maps.Clone(query), Total: total, size: size, Pages: max((total+size-1)/size, 1)}
	number, err := parseNumber(query, "page", 1, 1, math.MaxInt32)
	if err != nil {
		return p, err
	}
	p.Page = min(number, p.Pages)
	p.start, p.end = (p.Page-1)*size, min(p.Page*size, total)
	return p, nil
}

func (p pager) From() int { return p.start + 1 }
func (p pager) To() int   { return p.end }

func (p pager) at(number int) string { return address(p.name, p.query, parameters("page", number)) }

func (p pager) First() string    { return p.at(1) }
func (p pager) Previous() string { return p.at(p.Page - 1) }
func (p pager) Next() string     { return p.at(p.Page + 1) }
func (p pager) Last() string     { return p.at(math.MaxInt32) }

func (p *pager) mapOut(trouble func(item int) timeline.Trouble) {
	items := (p.Pages + maxCells - 1) / maxCells * p.size
	for start := 0; start < p.Total && p.Pages > 1; start += items {
		c, worst := cell{From: start + 1, To: min(start+items, p.Total)}, start
		for i := start; i < c.To; i++ {
			if t := trouble(i); t > c.Trouble {
				c.Trouble, worst = t, i
			}
		}
		c.Address, c.Current = p.at(worst/p.size+1), start <= p.start && p.start < c.To
		p.Cells = append(p.Cells, c)
	}
}
