package report

import (
	"fmt"
	"html"
	"strings"

	"github.com/sow/sow/internal/base/quote"
)

// The chart is a grid of panels, one for each row. Lengths are in pixels.
const (
	columns     = 2
	panelWidth  = 460
	labelWidth  = 110
	longestBar  = 260
	lineHeight  = 18
	chartMargin = 16
)

// SVG draws each row's times as bars, scaled to the row's slowest tool.
func (r Results) SVG() string {
	var body strings.Builder
	top := chartMargin + 2*lineHeight
	bottom := top
	races, _ := r.split()
	for i, row := range races {
		if i%columns == 0 {
			top = bottom
		}
		fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n", chartMargin+i%columns*panelWidth, top)
		bottom = max(bottom, top+row.drawPanel(&body)+lineHeight)
		body.WriteString("</g>\n")
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%[3]d" y="%[4]d" font-size="14">Median time; shorter is better. Each panel has its own scale.</text>
%[5]s</svg>
`, columns*panelWidth+2*chartMargin, bottom, chartMargin, chartMargin+lineHeight/2, body.String())
}

// drawPanel returns the height of what it drew.
func (r Row) drawPanel(out *strings.Builder) int {
	escape := func(s string) string { return html.EscapeString(quote.Text(s)) }
	var slowest float64
	for _, entry := range r.Entries {
		seconds, _ := entry.Median(Time)
		slowest = max(slowest, seconds)
	}
	fmt.Fprintf(out, "<text y=\"12\" font-weight=\"bold\">%s</text>\n", escape(r.Title))
	y := lineHeight
	for _, entry := range r.Entries {
		label, width, colour := "failed", 0.0, "#afb8c1"
		if seconds, ok := entry.Median(Time); ok {
			label, width = format(Time, seconds), max(1, longestBar*seconds/slowest)
		}
		if entry.Name == Subject {
			colour = "#1a7f37"
		}
		fmt.Fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>", labelWidth-6, y+12, escape(entry.Name))
		fmt.Fprintf(out, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>", labelWidth, y+1, width, lineHeight-4, colour)
		fmt.Fprintf(out, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", labelWidth+width+6, y+12, label)
		y += lineHeight
	}
	return y
}
