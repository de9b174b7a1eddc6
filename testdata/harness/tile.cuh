// Found through the source's own folder.
#define TILE 48
