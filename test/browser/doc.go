// Package browser uses keyheat's pages as a reader would: in Chromium, with real clicks, taps and keys, on a phone's screen
// and on a desktop's. Its tests have the integration tag, and need chromium on PATH.
//
// With KEYHEAT_SCREENSHOTS set to a folder, they also leave pictures of the pages there, light and dark.
package browser
