package main

import (
	"context"
	"os"
	"time"

	"github.com/chromedp/chromedp"
)

// timeConsole is the median time, in milliseconds, from opening the console to its list of subscriptions.
func timeConsole(ctx context.Context, url string) (float64, error) {
	ctx, stop := context.WithTimeout(ctx, time.Minute)
	defer stop()
	ctx, stopChromium := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...) // as root it will not start otherwise
	defer stopChromium()
	ctx, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	if err := chromedp.Do(ctx); err != nil {
		return 0, err
	}
	return medianMillis(func() error {
		return chromedp.Do(ctx, chromedp.Navigate("about:blank"), chromedp.Navigate(url), chromedp.WaitVisible(chromedp.CSS("a.name")))
	})
}
