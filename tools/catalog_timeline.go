package tools

// timelineTools are those of a server that may run programs.
var timelineTools = timelineToolsFor(false)

func timelineToolsFor(readOnly bool) []tool { return []tool{analyzeTimeline(readOnly), profileNsys} }
