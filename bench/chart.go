package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

// bar is Pushka's rate in one shape, as a multiple of the peer's.
type bar struct {
	name  string
	ratio float64
}

// drawChart writes bars that start at the peer's rate, on a scale that doubles.
// With no path it does nothing.
func (r *report) drawChart(path string) error {
	const width, top, rowHeight, level, perDoubling = 768, 52, 18, 290, 60
	if path == "" {
		return nil
	}
	height := top + rowHeight*len(r.bars) + 8
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="8" y="18" font-size="14" font-weight="bold">Pushka's records a second, as a multiple of Parallel Consumer's</text>
`, width, height)
	for doublings, x := 0, level; x < width; doublings, x = doublings+1, x+perDoubling {
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="#d0d7de"/><text x="%[1]d" y="%[4]d" text-anchor="middle">%[5]d×</text>`+"\n", x, top-4, height-6, top-10, 1<<doublings)
	}
	for i, b := range r.bars {
		y, end := top+rowHeight*i, min(level+perDoubling*math.Log2(b.ratio), width-52)
		fmt.Fprintf(&svg, `<text x="8" y="%d">%s</text><path d="M%d %dH%.0f" stroke="#0969da" stroke-width="12"/><text x="%.0f" y="%[1]d">%.1[7]f</text>`+"\n",
			y+11, html.EscapeString(b.name), level, y+7, end, max(end, level)+4, b.ratio)
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
