// Every page. The navigation follows the order of the pages' own places.

export { overview } from "./pages/overview";
export { nodes } from "./pages/nodes";
export { plugins } from "./pages/plugins";
export { wiring } from "./pages/wiring";
export { rooms } from "./pages/rooms";
export { players } from "./pages/players";
export { bans } from "./pages/bans";
export { objects } from "./pages/objects";
export { trace } from "./pages/trace";
export { send } from "./pages/send";
