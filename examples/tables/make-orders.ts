// Writes history.csv and today.csv: a shop's made-up orders, as a spreadsheet might export them.
// Three of today's are wrong in ways that no single column's range gives away.
import { writeFileSync } from "node:fs";

const products = [
  { name: "Notebook", price: 4.5, kilograms: 0.2 },
  { name: "Lamp", price: 32, kilograms: 1.4 },
  { name: "Chair", price: 120, kilograms: 7.5 },
  { name: "Desk", price: 340, kilograms: 28 },
];

/** An even, repeatable sequence in 0..1 for each `stream`. */
function draw(order: number, stream: number): number {
  return (order * Math.sqrt([2, 3, 5, 7, 11][stream])) % 1;
}

function orderOf(id: number): Record<string, string | number> {
  const { name, price, kilograms } = products[Math.floor(4 * draw(id, 0))];
  const quantity = 1 + Math.floor(6 * draw(id, 1) ** 2);
  const weight = quantity * kilograms * (0.95 + 0.1 * draw(id, 2));
  return {
    "Order ID": `A-${id}`,
    Product: name,
    Quantity: quantity,
    Total: quantity * price * (1 - 0.1 * draw(id, 3)),
    "Weight (kg)": draw(id, 4) < 0.05 ? "n/a" : weight,
    Freight: weight > 20 ? "yes" : "no",
  };
}

function save(file: string, orders: Array<Record<string, string | number>>): void {
  const cell = (value: string | number): string =>
    typeof value === "number" ? String(Math.round(100 * value) / 100).replace(".", ",") : value;
  const lines = [Object.keys(orders[0]), ...orders.map(Object.values)].map((row) => row.map(cell).join(";"));
  writeFileSync(file, `Orders\r\n\r\n${lines.join("\r\n")}\r\n`);
}

const history = Array.from({ length: 3000 }, (_, index) => orderOf(index + 1));
const today = Array.from({ length: 200 }, (_, index) => orderOf(index + 3001));
Object.assign(today[10], { Product: "Lamp", Quantity: 1, Total: 1600, "Weight (kg)": 1.4, Freight: "no" });
Object.assign(today[20], { Product: "Notebook", Quantity: 2, Total: 9, "Weight (kg)": 140, Freight: "no" });
Object.assign(today[30], { Product: "Desk", Quantity: 6, Total: 310, "Weight (kg)": 168, Freight: "yes" });
save("history.csv", history);
save("today.csv", today);
