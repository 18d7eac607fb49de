# cmake -DROOT=folder -DOUTPUT=file -P EmbedFiles.cmake
# Writes a C++ initialiser {"name", R"(text)"}, for each .glsl file under ROOT.

file(GLOB_RECURSE names RELATIVE ${ROOT} ${ROOT}/*.glsl)
set(entries "")
foreach(name IN LISTS names)
  file(READ ${ROOT}/${name} text)
  string(APPEND entries "{\"${name}\", R\"glsl(${text})glsl\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")

# The folders are dependencies too, since a new file changes the time of its folder.
file(GLOB_RECURSE sources LIST_DIRECTORIES true ${ROOT}/*.glsl)
set(rule ${OUTPUT}: ${ROOT} ${sources})
list(TRANSFORM rule REPLACE "([ #])" "\\\\\\1")
list(JOIN rule " " rule)
file(WRITE ${OUTPUT}.d "${rule}\n")
