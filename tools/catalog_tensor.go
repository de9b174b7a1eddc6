package tools

var tensorTools = []tool{}
