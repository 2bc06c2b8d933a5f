// The document that a page is drawn from, as `encoding.py` writes it. "Packed" is deflated bytes in base 64.

/**
 * @typedef {{title: string, html?: string, viewers: ViewerData[], measures: Measure[]}} PageDocument
 * @typedef {{name: string, title: string, text: string, unit: string, interval: string}} Measure
 * @typedef {{views: ViewData[], panels: PanelData[]}} ViewerData
 * @typedef {{name: string, charts: ChartData[], bullseyes: BullseyeData[]}} PanelData
 * @typedef {[number, number]} Point
 */

/**
 * @typedef {object} ViewData
 * @property {string} title
 * @property {string} series The result's series that it shows.
 * @property {number[]} axes The voxel axis across the slices, then those of x and y.
 * @property {Point} corner The first voxel that is kept, in x and y.
 * @property {Point} size How many are kept.
 * @property {number[]} toScreen Millimetres right and down for a step in x, then for one in y.
 * @property {number} step Voxels to the side of a sheet's pixel.
 * @property {Point} cell The pixels that a frame takes on a sheet.
 * @property {Sheets[]} images
 * @property {Sheets | null} still
 * @property {boolean} overlaid
 * @property {{index: number, name: string}[]} slices
 * @property {number} middleSlice
 * @property {number[]} times One for each frame.
 * @property {{frame: number, name: string}[]} keyFrames
 * @property {Record<string, string>} notes By "FRAME SLICE".
 * @property {string[]} flagged Likewise.
 * @property {{name: string, group: string, colour: string, shown: boolean, width: number, paths: PathData}[]} outlines
 * @property {{name: string, paths: PathData}[]} regions
 * @property {{scale: ScaleData, frame: number | null, step: number, levels: string}[]} maps
 * @property {Tool[]} [tools]
 */

/**
 * @typedef {{name: string, frames: number, slices: number, columns: number, sheets: string[]}} Sheets JPEGs in base
 *   64. Each holds all frames of so many slices, in rows of so many columns.
 * @typedef {{name: string, label: string, kind: "press" | "point" | "draw" | "drag", places: (number | null)[][],
 *   key: string, group: string, lines: string[], closed: boolean, hint: string}} Tool As in `editing.py`.
 * @typedef {{lines: string, steps: string, unit: number}} PathData
 * @typedef {{low: number, high: number, label: string, colours: string}} ScaleData
 * @typedef {{name: string, x: number[], y: (number | null)[], interval: number[] | null, dots: boolean,
 *   colour: string}} CurveData
 * @typedef {{title: string, xLabel: string, yLabel: string, timed: boolean, byRegion: boolean,
 *   curves: CurveData[]}} ChartData
 * @typedef {{scale: ScaleData, rings: string[][], sides: string[], values: Record<string, number>,
 *   remarks: Record<string, string>, decimals: number}} BullseyeData
 */

/**
 * @typedef {object} State What a viewer shows. It outlasts a new document.
 * @property {number} view Its place among the views.
 * @property {number} slice A voxel index across the slices.
 * @property {number} frame
 * @property {boolean} playing
 * @property {number} zoom
 * @property {Point} pan In millimetres on the screen.
 * @property {number} level The middle of the grey window, from 0 to 1.
 * @property {number} width
 * @property {number} blend From the first images at 0 to the second at 1.
 * @property {"frames" | "overlaid" | "still"} layer
 * @property {string} map Its label, or empty.
 * @property {Record<string, boolean>} shown By group of outlines.
 * @property {string} region The chosen one, or empty.
 * @property {"" | "slices" | "frames" | "maps"} gallery
 * @property {number} panel
 * @property {number} bullseye Its place in the panel.
 */

export {};
