import keptCells from "./kept_cells";
import manual from "./manual";
import savedCopies from "./saved_copies";
import wgslCells from "./wgsl_cells";

export default [wgslCells, savedCopies, keptCells, manual];
