// Package skills embeds the agent skills, one in each folder, so that the binary needs no checkout.
package skills

import "embed"

// Files holds each skill's SKILL.md and its reference pages.
//
//go:embed */SKILL.md */references/*.md
var Files embed.FS
