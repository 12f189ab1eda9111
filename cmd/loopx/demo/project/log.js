export const info = (command, message) => console.log(message);
export const error = (command, message) => console.error(message);
